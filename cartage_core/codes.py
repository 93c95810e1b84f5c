"""The stable names of what can go wrong. Programs act on a code; the wording of a message may change.

`docs/reference/errors.md` says what each one means.
"""

from typing import Literal

ErrorCode = Literal[
    # The project is wrong: exit 2.
    "invalid_project",
    "other_layout",
    "invalid_yaml",
    "unknown_option",
    "invalid_option",
    "unknown_name",
    "unresolved_reference",
    "bad_dependency",
    "output_clash",
    "missing_field",
    "bad_user_code",
    "missing_library",
    "protected",
    # A run cannot go on: exit 3.
    "run_failed",
    "unreachable",
    "unreadable_file",
    "needs_read_option",
    "over_limit",
    "file_changed",
    "unwritable_file",
    "call_failed",
    "dlt_failed",
    "locked",
    "lock_lost",
    # The same, and trying again changes nothing.
    "decision_needed",
    "step_failed",
    "control_failed",
    "stopped",
    "interrupted",
    "repeated_rows",
    "load_in_doubt",
    "resend_unconfirmed",
    "ledger_mismatch",
    "damaged_state",
]

RejectCode = Literal[
    # By the source.
    "malformed_line",
    # By a step.
    "step_error",
    "not_a_record",
    "invalid_value",
    "expression_failed",
    "unmapped",
    "waiting",
    "duplicate",
    # By the linking of children.
    "orphan",
    "no_child",
    "parent_repeated",
    # By the ledger.
    "held_back",
    "empty_key",
    "key_changed",
    "key_repeated",
    "key_overtaken",
    "key_rounded",
    "left_unsent",
    "not_findable",
    "found_different",
    "found_several",
    # By the destination.
    "unfit",
    "refused",
    "not_committed",
    "not_updatable",
]
