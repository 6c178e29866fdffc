"""The GPU's programs: counted with no card by `report`, and tested and timed on one by `job`."""
