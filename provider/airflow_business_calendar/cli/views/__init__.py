"""How results look: grids, tables, a picture and code to paste."""
