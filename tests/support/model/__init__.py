"""A model of a load, and of the person who sees it through.

`setups` are the pipelines, and `rows` what the person knows of the data. A `sequence` draws its actions from `editing`
and `operating`, within the limits of `undecidable`. `commands` runs them, with the help of `killing`. `targets` tell
what has really arrived, and `checks` holds the account against that.
"""
