"""The fault explorer: runs an ordinary life cycle again and again, each time with one thing going wrong.

plan, planning     what can go wrong, and which of it is worth trying
trial, saboteurs   one run of the workload, and the fault in it
state, oracles     what the run left, and whether that is wrong
search, workers    many runs, in parallel
findings, replay   what was found, and the scenarios that show it again
"""
