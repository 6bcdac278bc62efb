"""The strategy library: the YAML files beside this one ship in the wheel."""
