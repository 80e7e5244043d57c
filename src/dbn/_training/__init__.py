"""Carries out a plan. Nothing here chooses a default."""
