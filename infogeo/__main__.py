"""`python -m infogeo` is the `infogeo` command."""

from infogeo.cli import main

if __name__ == "__main__":
    main(prog_name="infogeo")
