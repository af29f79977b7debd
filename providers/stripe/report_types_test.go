package stripe

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

func TestEveryBalanceTypeOfTheSDKIsHandledOrListedWithAReason(t *testing.T) {
	t.Parallel()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/stripe/stripe-go/v85").Output()
	require.NoError(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "balancetransaction.go"))
	require.NoError(t, err)
	constants := regexp.MustCompile(`BalanceTransaction(Type|ReportingCategory) = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	require.Greater(t, len(constants), 60)
	for _, constant := range constants {
		category := constant[2]
		if constant[1] == "Type" {
			category = categoryOf(category, "", 0)
		}
		_, handled := categories[category]
		assert.True(t, handled || otherCategories[category] != "" || category == categoryAdjustment, "%s %s", constant[1], constant[2])
	}
}

func TestOnlyAnUnknownCategoryThatNamesAPaymentIsFlagged(t *testing.T) {
	t.Parallel()
	assert.Equal(t, events.LineUnrecognized, lineType("novelty", true))
	assert.Equal(t, events.LineUnrecognized, lineType(categoryAdjustment, true))
	assert.Equal(t, events.LineOther, lineType("novelty", false))
	assert.Equal(t, events.LineOther, lineType("platform_earning", true))
	assert.Equal(t, "dispute", categoryOf("adjustment", "du_1", -100))
	assert.Equal(t, "dispute_reversal", categoryOf("adjustment", "dp_1", 100))
}
