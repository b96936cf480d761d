"""The steps that several verbs share, from a table and its options to something to fit or forecast."""
