# An Alertmanager configuration for redismon's pages. docs/alerting.md explains it.

templates: [alertmanager.tmpl]

route:
  receiver: on-call    # or slack, or email
  group_by: [deployment, alertname]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h

receivers:
  # As it stands, alerts show in Alertmanager and go no further. Add your pager here.
  - name: on-call
    # webhook_configs:
    #   - url: https://pager.example.com/hook

  - name: slack
    slack_configs:
      - api_url_file: /etc/alertmanager/slack.url
        send_resolved: true
        title: '{{ template "redismon.slack.title" . }}'
        title_link: '{{ template "redismon.slack.link" . }}'
        fallback: '{{ template "redismon.slack.title" . }}'
        text: '{{ template "redismon.slack.text" . }}'
        mrkdwn_in: [pretext]    # not the text: a * or _ from a server is no markup

  - name: email
    email_configs:
      - to: on-call@example.com
        from: alertmanager@example.com
        smarthost: smtp.example.com:587
        send_resolved: true
        headers: {Subject: '{{ template "redismon.email.subject" . }}'}
        html: '{{ template "redismon.email.html" . }}'
