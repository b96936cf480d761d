"""The prefixes, such as `ceemdan-`, that give a learned model components of the target as inputs."""
