param name string
param location string
param retentionDays int

@description('The rule that filters what the workspace takes in.')
param filterId string?

resource workspace 'Microsoft.OperationalInsights/workspaces@2022-10-01' = {
  name: name
  location: location
  properties: {
    sku: { name: 'PerGB2018' }
    retentionInDays: retentionDays
    defaultDataCollectionRuleResourceId: filterId
  }
}

output id string = workspace.id
