"""Special functions: the sympy classes that sympy lacks, and their values in doubles and in balls."""
