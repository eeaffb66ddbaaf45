"""The command line: parse arguments, call one function, render.

`git saddler NAME` and its flags are in `NAME.py`. Flags that several commands share are in
`options.py`, and shared output is in `render/`.
"""
