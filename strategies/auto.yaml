version: 1
description: Picks steps for each op from its maps, its sizes and this CPU
steps:
  - auto
