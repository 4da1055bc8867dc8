# The same job as agent.py, at about the least that a process can cost.
cat > /dev/null
mkdir -p out
echo "$PLANWAVE_TASK_ID" >> "out/$PLANWAVE_TASK_ID"
printf -- '- **status**: Completed\n- **log**: Done.\n- **files edited/created**: out\n' \
    >> "${PLANWAVE_TASK_FILE:-/dev/null}"
