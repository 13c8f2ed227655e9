"""The live DDS scenario, and the making of the selector that the adaptive writer starts with."""
