"""A seeded campaign of faults. pytest runs a short one; `python -m tests.campaign` the long one."""
