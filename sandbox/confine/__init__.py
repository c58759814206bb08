"""Child processes with limits and no way out, for test cases and embedded engines.

`forkserver.ForkServer` makes them; `support.why_unconfined` says if this kernel can hold them.
"""
