"""The limits that hold for every command. docs/limits.md states them for users."""

KIB = 1024
MIB = 1024 * KIB

MESSAGE_BYTES = 64 * MIB
MESSAGE_DEPTH = 200
FILE_BYTES = 256 * MIB
STDERR_BYTES = 64 * KIB
LIST_PAGES = 1000
LIST_BYTES = 64 * MIB
INPUT_ROUNDS = 10
# From a language model, or a command of the user's.
ANSWER_BYTES = 16 * MIB
# To a language model, for review or repair.
QUESTION_BYTES = 256 * KIB
# Messages that a server may send unasked between two replies.
UNSOLICITED_MESSAGES = 100_000

CASE_BODY_BYTES = 64 * KIB
REPORT_BODY_BYTES = MIB

CALL_SECONDS = 10.0
STARTUP_SECONDS = 60.0
