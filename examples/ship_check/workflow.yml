# A GitHub Actions job that checks a pull request's model against the one that is live, and posts the summary.
# Copy it to .github/workflows/, and policy.toml to the root of your repository.
#
# It expects baseline.csv, the live model's predictions, and an evaluate.py of yours that writes the candidate's.
# Both files have the columns id, true, predicted and customer. Add Confusion Atlas to your requirements.txt.
name: Ship check
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install -r requirements.txt
      - name: Evaluate the candidate
        run: python evaluate.py --out candidate.csv
      - name: Check it
        run: confusion-atlas compare baseline.csv candidate.csv --policy policy.toml --check --out summary.md
      # The summary holds no sample's id or text. It is posted whether the check passed or failed.
      # A pull request from a fork has no right to comment, so there the result is in the job's log.
      - name: Post the summary
        if: always() && hashFiles('summary.md') != '' && !github.event.pull_request.head.repo.fork
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: gh pr comment "$PULL_REQUEST" --body-file summary.md
