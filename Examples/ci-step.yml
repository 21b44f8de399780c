# The last step of a GitHub Actions job whose runner has dyad. It posts the result, whether the job passed or not.
# Save a send key as the repository's secret DYAD_KEY. Any number of jobs may use it at once.
- name: Post the result
  # A pull request from a fork gets no secrets.
  if: ${{ always() && !github.event.pull_request.head.repo.fork }}
  # Values reach the script as variables. Written into it, a branch's name could run as a command.
  env:
    DYAD_KEY: ${{ secrets.DYAD_KEY }}
    RESULT: ${{ job.status }}
  run: |
    dyad post --timeout 2m <<END
    $GITHUB_REPOSITORY build $GITHUB_RUN_NUMBER of $GITHUB_REF_NAME: $RESULT
    $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
    END
