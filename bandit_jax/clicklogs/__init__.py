"""From files of real data to environments: logs of clicks, and tables of losses."""
