"""The parts of measure.py, which www/build/measure.mjs joins into the one file that is served."""
