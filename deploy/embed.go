// Package deploy gives Go programs the files that install Handover.
package deploy

import "embed"

// CRDs holds chart/crds/*.yaml.
//
//go:embed chart/crds/*.yaml
var CRDs embed.FS

// YurtClusterCRD is installed only with the node-converter, since OpenYurt's operator has a CRD of the same name.
//
//go:embed chart/openyurt/operator.openyurt.io_yurtclusters.yaml
var YurtClusterCRD []byte
