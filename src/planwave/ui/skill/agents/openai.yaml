interface:
  display_name: "Parallel task"
  short_description: "Run a plan with parallel agents, through planwave"
policy:
  allow_implicit_invocation: false
