---
- topology: racks
  block:
    blocks:
      - block: all
        nodes: gpu[01-05]
- topology: wires
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: s[0-1]
      - switch: s0
        nodes: gpu[01-02] # the first rack
      - switch: "s1"
        nodes: gpu03,10.0.0.4
