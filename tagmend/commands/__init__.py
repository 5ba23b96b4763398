"""The subcommands that need no training libraries."""
