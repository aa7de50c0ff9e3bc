package examples

// busSettings names the ConfigMap from which an example's pods learn how to reach Handover's NATS.
const busSettings = "handover-bus"

// UseBus points the example's pods at NATS servers that need no certificate, in place of those of the chart.
func (e Example) UseBus(url string) {
	for _, object := range e.Objects {
		if object.GetKind() == "ConfigMap" && object.GetName() == busSettings {
			object.Object["data"] = map[string]any{"NATS_URL": url}
		}
	}
}
