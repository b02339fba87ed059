# On a tag such as v1.2.3, publishes the image and the chart to the repository's container registry, and every file
# of `npm run release` as a GitHub release. With the repository variable PUBLISH_NPM set to true, it also publishes
# the npm package, for which npm must know this workflow as a trusted publisher.
name: release
on:
  push:
    tags: ["v*"]
permissions: {}
jobs:
  release:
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
      - name: Check the source
        run: |
          npm ci --ignore-scripts
          npm run typecheck
          npm run lint
          npm run generate -- --check
      - name: Build
        run: |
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
