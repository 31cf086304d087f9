"""Each command's work, under the name of its module in `commands`."""
