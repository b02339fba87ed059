# On a tag such as v1.2.3, runs the tests. It then publishes the image and the chart to the repository's container
# registry, and every file of `npm run release` as a GitHub release. With the repository variable PUBLISH_NPM set to
# true, it also publishes the npm package, for which npm must know this workflow as a trusted publisher.
name: release
on:
  push:
    tags: ["v*"]
permissions: {}
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # Some tests build an earlier release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: 26
          package-manager-cache: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Check the source and run the tests
        # The tests whose Pods really run need root.
        run: sudo env "PATH=$PATH" THOROUGH=1 .ci/run
  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 26
          package-manager-cache: false
      - name: Check that the tag is the package's version
        run: |
          version=$(node -p 'require("./package.json").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but package.json has $version"
            exit 1
          fi
          {
            echo "VERSION=$version"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "$GITHUB_ENV"
      - name: Build
        run: |
          npm ci --ignore-scripts
          npm pkg set repository="github:$GITHUB_REPOSITORY"
          npm run release -- --image "$IMAGE"
      - name: Publish the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker load --input "release/provider-operator-image-$VERSION.tar"
          docker push "$IMAGE:$VERSION"
          helm push "release/provider-operator-chart-$VERSION.tgz" "$CHARTS"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" release/* --verify-tag --generate-notes
      - name: Publish the npm package
        if: vars.PUBLISH_NPM == 'true'
        run: npm publish "./release/provider-operator-$VERSION.tgz"
