name: Providers

on:
  pull_request:
    paths: [base/**, environments/**]

permissions:
  contents: read
  pull-requests: write

jobs:
  review:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        environment: [staging, production]
    env:
      ENVIRONMENT: ${{ matrix.environment }}
    steps:
      - uses: actions/checkout@v5
        with:
          # This checks out the merge commit, whose first parent is the target branch.
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-node@v5
        with:
          node-version: 22

      - name: Install
        env:
          # A repository variable: the address of the package file of the release that your clusters run.
          PACKAGE: ${{ vars.PROVIDER_OPERATOR_PACKAGE }}
        run: npm install --global "${PACKAGE:?set the repository variable PROVIDER_OPERATOR_PACKAGE}"

      - name: Build the environment before and after
        run: |
          kustomize build "environments/$ENVIRONMENT" > after.yaml
          git worktree add --quiet --detach "$RUNNER_TEMP/before" HEAD^1
          before="$RUNNER_TEMP/before/environments/$ENVIRONMENT"
          if [ -d "$before" ]; then kustomize build "$before"; fi > before.yaml

      - name: Lint
        run: provider-operator lint -f after.yaml --strict

      - name: Summarize
        # Also after a failure, so that the summary of an earlier commit does not stay.
        if: ${{ !cancelled() }}
        run: |
          printf '<!-- providers: %s -->\n## %s\n\n' "$ENVIRONMENT" "$ENVIRONMENT" > comment.md
          # Exit code 1 means that something changes, and 2 that the operator would refuse it.
          if [ -s after.yaml ]; then
            provider-operator diff -f after.yaml --against before.yaml -o markdown >> comment.md || [ $? -eq 1 ]
          fi

      - name: Say that the check failed
        if: ${{ failure() }}
        run: printf '\n**The check of this commit failed.** Its log says why.\n' >> comment.md

      - name: Post the summary, in place of the last one
        # The token of a pull request from a fork may not comment.
        if: ${{ !cancelled() && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours=".user.login == \"github-actions[bot]\" and (.body | startswith(\"$(head -1 comment.md)\"))"
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq ".[] | select($ours) | .id" | tail -1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@comment.md
          fi
