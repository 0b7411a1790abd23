# The record on disk is the only output.
name: none
