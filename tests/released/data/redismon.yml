deployments:
- name: plain
  targets:
  - 127.0.0.1:39835
  - 127.0.0.1:46707
  - 127.0.0.1:33801
  - 127.0.0.1:51565
  - 127.0.0.1:46193
  - 127.0.0.1:41715
  - 127.0.0.1:43931
  - 127.0.0.1:44933
  labels:
    team: storage
- name: sentinel
  targets:
  - 127.0.0.1:47751
  rules:
    sentinel_quorum:
      for: 1h
- name: cluster
  targets:
  - 127.0.0.1:43837
- name: spare
  targets:
  - 127.0.0.1:52489
  - 127.0.0.1:46125
webhook:
  urls:
  - http://127.0.0.1:35561/pages
