param name string
param location string
param schema string
param workspaceId string

resource topic 'Microsoft.EventGrid/topics@2022-06-15' = {
  name: name
  location: location
  // The topic writes its dead letters with this identity.
  identity: { type: 'SystemAssigned' }
  properties: { inputSchema: schema, disableLocalAuth: true }
}

resource diagnostics 'Microsoft.Insights/diagnosticSettings@2021-05-01-preview' = {
  scope: topic
  name: 'daicho'
  properties: {
    workspaceId: workspaceId
    logs: [for category in ['DeliveryFailures', 'PublishFailures']: { category: category, enabled: true }]
    metrics: [{ category: 'AllMetrics', enabled: true }]
  }
}

output id string = topic.id
output name string = topic.name
output endpoint string = topic.properties.endpoint
output principalId string = topic.identity.principalId
