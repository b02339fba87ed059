name: Upgrade providers

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: upgrade-providers

jobs:
  propose:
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
          persist-credentials: false

      - uses: actions/setup-node@v5
        with:
          node-version: 22

      - name: Install
        env:
          # A repository variable: the address of the package file of the release that your clusters run.
          PACKAGE: ${{ vars.PROVIDER_OPERATOR_PACKAGE }}
        run: npm install --global "${PACKAGE:?set the repository variable PROVIDER_OPERATOR_PACKAGE}"

      - name: Write the next step
        env:
          # Runners share their addresses, and so GitHub's anonymous rate limit.
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          kustomize build "environments/$ENVIRONMENT" > "$RUNNER_TEMP/built.yaml"
          printf 'This pull request takes step 1.\n\n' > "$RUNNER_TEMP/plan.md"
          provider-operator plan -f "$RUNNER_TEMP/built.yaml" -o markdown \
            --write --into "environments/$ENVIRONMENT/providers.yaml" | tee -a "$RUNNER_TEMP/plan.md"
          exit "${PIPESTATUS[0]}"

      - name: Open the pull request, or bring it up to date
        env:
          # What the workflow's own token does starts no other workflow. Set this secret to have the pull request checked.
          GH_TOKEN: ${{ secrets.PULL_REQUEST_TOKEN || github.token }}
        run: |
          if git diff --quiet; then exit 0; fi
          branch="upgrade-providers/$ENVIRONMENT"
          title="Upgrade the providers of $ENVIRONMENT"
          bot="41898282+github-actions[bot]@users.noreply.github.com"
          gh auth setup-git
          # Someone may have added what the step needs first, and their commits must stay.
          if [ -n "$(gh pr list --head "$branch" --json number --jq '.[].number')" ]; then
            git fetch --quiet --depth 1 origin "$branch"
            if [ "$(git log -1 --format=%ae FETCH_HEAD)" != "$bot" ]; then exit 0; fi
            action=(edit "$branch")
          else
            action=(create --head "$branch" --base "$GITHUB_REF_NAME")
          fi
          git -c user.name="github-actions[bot]" -c user.email="$bot" commit --quiet --all --message "$title"
          git push --quiet --force origin "HEAD:refs/heads/$branch"
          gh pr "${action[@]}" --title "$title" --body-file "$RUNNER_TEMP/plan.md"
