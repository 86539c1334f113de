"""The Faust agent, the commit and the state store."""
