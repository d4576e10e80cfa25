param name string
param location string
param retentionDays int

module workspace 'workspace.bicep' = {
  name: 'daicho-workspace'
  params: { name: name, location: location, retentionDays: retentionDays }
}

resource insights 'Microsoft.Insights/components@2020-02-02' = {
  name: name
  location: location
  kind: 'web'
  properties: {
    Application_Type: 'web'
    WorkspaceResourceId: workspace.outputs.id
    DisableLocalAuth: true
    SamplingPercentage: 100
  }
}

// The tables of Application Insights have a retention of their own.
@batchSize(1)
resource tables 'Microsoft.OperationalInsights/workspaces/tables@2022-10-01' = [
  for table in ['AppEvents', 'AppExceptions', 'AppRequests', 'AppDependencies', 'AppTraces']: {
    name: '${name}/${table}'
    dependsOn: [insights]
    properties: { retentionInDays: retentionDays, totalRetentionInDays: retentionDays }
  }
]

// Every instance of the host exports its runtime's metrics each minute, and no setting stops it. Nothing reads them.
resource dropMetrics 'Microsoft.Insights/dataCollectionRules@2022-06-01' = {
  name: name
  location: location
  kind: 'WorkspaceTransforms'
  dependsOn: [tables]
  properties: {
    destinations: { logAnalytics: [{ name: 'workspace', workspaceResourceId: workspace.outputs.id }] }
    dataFlows: [
      { streams: ['Microsoft-Table-AppMetrics'], destinations: ['workspace'], transformKql: 'source | where 1 == 0' }
    ]
  }
}

// The rule and the workspace name each other, so the workspace is written again once the rule exists.
module filteredWorkspace 'workspace.bicep' = {
  name: 'daicho-filtered-workspace'
  params: { name: name, location: location, retentionDays: retentionDays, filterId: dropMetrics.id }
}

output workspaceId string = workspace.outputs.id
output workspaceName string = name
output insightsName string = insights.name
output connectionString string = insights.properties.ConnectionString
