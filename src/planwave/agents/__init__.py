"""Coding agents: their command lines, their output and what they are told."""
