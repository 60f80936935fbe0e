"""Help with writing a profile: drafting one from recorded traffic, and trying one on it.

A draft rests on the traffic alone; no built-in profile is consulted. Where the traffic leaves a
doubt, the draft takes the reading that accuses no one, and says so in a comment.

lexicon      what the words in names and statuses usually mean
samples      recorded exchanges, reduced to their fields
fields       which field is a run's status
store_guess  the likely store read, and from it which values are run ids
route_guess  a route for each kind of exchange; `frames` does the same inside a stream
draft        the commented YAML (`auditor profile learn`)
trial        what a profile makes of each exchange (`auditor profile test`)
"""
