# Picks the steps from the ops and this CPU.
# "Strategy as run" below shows them, and "Edit this" takes them over.
steps:
  - auto
