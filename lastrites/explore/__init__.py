"""The fault explorer: runs an ordinary life cycle again and again, each time with something going wrong.

plan, planning               what can go wrong, and which of it is worth trying
rehearsal, trial, injectors  one run of the workload, without faults or with them
state, oracles, healing      what the run left, whether that is wrong, and whether it lasts
search, dispatch, workers    many runs, in parallel
findings, output, replay     what was found, and the scenarios that show it again
"""
