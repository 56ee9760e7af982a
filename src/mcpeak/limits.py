"""The limits that hold for every command. docs/limits.md states them for users."""

KIB = 1024
MIB = 1024 * KIB

MESSAGE_BYTES = 64 * MIB
MESSAGE_DEPTH = 200
# Parsed, a value can take twenty times the room of its text.
MESSAGE_VALUES = 3_000_000
FILE_BYTES = 256 * MIB
STDERR_BYTES = 64 * KIB
LIST_PAGES = 1000
LIST_ITEMS = 100_000
LIST_BYTES = 64 * MIB
# All pages together may take as long as this many calls.
LIST_TIMEOUTS = 3
INPUT_ROUNDS = 10
# From a language model, or a command of the user's.
ANSWER_BYTES = 16 * MIB
# To a language model, for review or repair.
QUESTION_BYTES = 256 * KIB
# What a server may send unasked within this time, between two replies.
UNSOLICITED_SECONDS = 60.0
UNSOLICITED_MESSAGES = 100_000
UNSOLICITED_BYTES = 128 * MIB
# The passive rules judge so many of them.
JUDGED_MESSAGES = 5000
# A server is not started again after this many floods.
FLOODS = 3
# So many tools in a row without a reply, and none with one: the rest would only wait as long.
SILENT_TOOLS = 5
# HTTP responses that stay open although they owe no reply.
LINGERING_RESPONSES = 64
# What each of them may still carry.
LINGERING_BYTES = 64 * KIB
# Written to a peer that is not reading.
UNSENT_BYTES = 128 * MIB

CASE_BODY_BYTES = 64 * KIB
REPORT_BODY_BYTES = MIB

CALL_SECONDS = 10.0
# Added to a timeout at most, for time in which we were too busy to read.
EXCUSED_SECONDS = 10.0
STARTUP_SECONDS = 60.0
