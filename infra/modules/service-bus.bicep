param name string
param location string
param workspaceId string

var catalogue = loadJsonContent('../generated/catalogue.json')

resource namespace 'Microsoft.ServiceBus/namespaces@2022-10-01-preview' = {
  name: name
  location: location
  // Basic has no duplicate detection.
  sku: { name: 'Standard', tier: 'Standard' }
  properties: { disableLocalAuth: true, minimumTlsVersion: '1.2' }
}

resource queues 'Microsoft.ServiceBus/namespaces/queues@2021-11-01' = [
  for queue in catalogue.queues: {
    parent: namespace
    name: queue
    properties: {
      lockDuration: catalogue.queueLock
      maxDeliveryCount: catalogue.queueDeliveryLimit
      defaultMessageTimeToLive: catalogue.queueTimeToLive
      deadLetteringOnMessageExpiration: true
      requiresDuplicateDetection: true
      duplicateDetectionHistoryTimeWindow: catalogue.queueDuplicateWindow
    }
  }
]

resource diagnostics 'Microsoft.Insights/diagnosticSettings@2021-05-01-preview' = {
  scope: namespace
  name: 'daicho'
  properties: {
    workspaceId: workspaceId
    logAnalyticsDestinationType: 'Dedicated'
    logs: [for category in ['OperationalLogs', 'DiagnosticErrorLogs']: { category: category, enabled: true }]
    metrics: [{ category: 'AllMetrics', enabled: true }]
  }
}

output id string = namespace.id
output name string = namespace.name
// The endpoint reads https://HOST:443/.
output host string = split(split(namespace.properties.serviceBusEndpoint, '/')[2], ':')[0]
