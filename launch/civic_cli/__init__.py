"""The `civic` command. Each subcommand is a module, imported only when chosen."""
