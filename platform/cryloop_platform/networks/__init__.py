"""Architectures only. The package `training` fits them."""
