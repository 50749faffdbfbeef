"""What is kept between processes and releases: one ``codec``, and a module for each format with its upgrades.

An upgrade works on plain JSON, so no model knows a version, and this package imports none of them.
"""
