# Marks this folder as a suite; lit.site.cfg.py.in configures it.
