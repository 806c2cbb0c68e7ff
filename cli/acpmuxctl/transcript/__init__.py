"""Turns a chat's records into transcript rows. Nothing here prints or draws."""
