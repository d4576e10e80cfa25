name: Deploy

on:
  workflow_dispatch:
    inputs:
      environment:
        description: The GitHub environment that names the resource group
        type: environment
        required: true

permissions:
  contents: read

concurrency:
  group: deploy-${{ inputs.environment }}

jobs:
  deploy:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: ${{ inputs.environment }}
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install .
      - run: npm install --global azure-functions-core-tools@4
      # Last of the set-up, because the sign-in is good for an hour.
      - uses: azure/login@v2
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          subscription-id: ${{ vars.AZURE_SUBSCRIPTION_ID }}
      - name: Deploy, and run the smoke test
        env:
          GROUP: ${{ vars.AZURE_RESOURCE_GROUP }}
          PARAMETERS: infra/parameters.${{ inputs.environment }}.json
          DEPLOY_STRIPE_KEY: ${{ secrets.DEPLOY_STRIPE_KEY }}
          DEPLOY_STRIPE_WEBHOOK_SECRET: ${{ secrets.DEPLOY_STRIPE_WEBHOOK_SECRET }}
          DEPLOY_SMTP_PASSWORD: ${{ secrets.DEPLOY_SMTP_PASSWORD }}
          DEPLOY_STOCK_TOKEN: ${{ secrets.DEPLOY_STOCK_TOKEN }}
        run: python -m infra.deploy "$GROUP" "$PARAMETERS"
