"""From a Specification to a running job: the Trebuchet, the Wirer and the registry."""
