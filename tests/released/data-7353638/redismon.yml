deployments:
- labels:
    team: storage
  name: lost-replica
  targets:
  - 127.0.0.1:37385
- name: loss
  targets:
  - 127.0.0.1:58665
  - 127.0.0.1:45503
- name: planned
  targets:
  - 127.0.0.1:42881
- name: mended
  targets:
  - 127.0.0.1:44991
webhook:
  urls:
  - http://127.0.0.1:41131/pages
