"""What can be proved about a module. Nothing here changes one."""
