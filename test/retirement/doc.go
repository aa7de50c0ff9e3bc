// Package retirement retires six real nodes under load, by Handover and by kubectl drain. It takes root: see docs/real-nodes.md.
package retirement
