// Deployed after the code, because Event Grid refuses a function that does not exist yet.

param appName string
param storageName string
param inboundName string
param inboundSchema string
param outboundName string

var catalogue = loadJsonContent('generated/catalogue.json')

var routes = [
  { topic: inboundName, function: 'intake', schema: inboundSchema }
  { topic: outboundName, function: 'audit', schema: 'CloudEventSchemaV1_0' }
]

resource subscriptions 'Microsoft.EventGrid/topics/eventSubscriptions@2022-06-15' = [
  for route in routes: {
    name: '${route.topic}/${route.function}'
    properties: {
      eventDeliverySchema: route.schema
      destination: {
        endpointType: 'AzureFunction'
        properties: {
          resourceId: resourceId('Microsoft.Web/sites/functions', appName, route.function)
          // One failure would deliver a whole batch again.
          maxEventsPerBatch: 1
          preferredBatchSizeInKilobytes: 64
        }
      }
      // The longest allowed: dead letters go to the ledger's account, whose outage may be the very cause.
      retryPolicy: { maxDeliveryAttempts: 30, eventTimeToLiveInMinutes: 1440 }
      deadLetterWithResourceIdentity: {
        identity: { type: 'SystemAssigned' }
        deadLetterDestination: {
          endpointType: 'StorageBlob'
          properties: {
            resourceId: resourceId('Microsoft.Storage/storageAccounts', storageName)
            blobContainerName: catalogue.deadLetterContainer
          }
        }
      }
    }
  }
]
