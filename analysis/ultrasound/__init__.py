"""Quantitative ultrasound from raw RF frames. docs/ultrasound-method.md gives the formulas."""
