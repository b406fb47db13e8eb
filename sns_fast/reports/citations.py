"""The published sets and methods, as `docs/citing.md` lists them."""

from typing import NamedTuple


class Citation(NamedTuple):
    """One published work, with the licence of its data if we know of one."""

    authors: str
    title: str
    where: str
    licence: str = ""

    def markdown(self) -> str:
        """Write the reference in Markdown, with its title in italics."""
        return f"{self.authors}, *{self.title}*, {self.where}"


SNS = Citation(
    "Kamyshev, Kriukov and Gryazina",
    "COLD: Concurrent Loads Disaggregator for Non-Intrusive Load Monitoring",
    "arXiv:2106.02352, 2021",
)
THRESHOLDING = Citation(
    "Precioso and Gómez-Ullate",
    "NILM as a regression versus classification problem: the importance of thresholding",
    "arXiv:2010.16050, 2020",
)
_MEDICO = Citation(
    "Medico et al.",
    "A voltage and current measurement dataset for plug load appliance identification in "
    "households",
    "Scientific Data 7:49, 2020",
)
SETS = {
    "PLAID 2014": Citation(
        "Gao, Giri, Kara and Bergés",
        "PLAID: a public dataset of high-resolution electrical appliance measurements for load "
        "identification research",
        "BuildSys 2014",
    ),
    "PLAID 2017": _MEDICO,
    "PLAID 2018": _MEDICO._replace(licence="CC BY 4.0"),
    "WHITED": Citation(
        "Kahl, Haq, Kriechbaumer and Jacobsen",
        "WHITED: a worldwide household and industry transient energy data set",
        "NILM Workshop 2016",
    ),
    "COOLL": Citation(
        "Picon et al.",
        "COOLL: Controlled On/Off Loads Library",
        "arXiv:1611.05803, 2016",
        "CC BY-NC 4.0",
    ),
    "UK-DALE": Citation(
        "Kelly and Knottenbelt",
        "The UK-DALE dataset, domestic appliance-level electricity demand and whole-house demand "
        "from five UK homes",
        "Scientific Data 2:150007, 2015",
        "CC BY 4.0",
    ),
    "REDD": Citation(
        "Kolter and Johnson",
        "REDD: a public data set for energy disaggregation research",
        "SustKDD 2011",
    ),
    "REFIT": Citation(
        "Murray, Stankovic and Stankovic",
        "An electrical load measurements dataset of United Kingdom households from a two-year "
        "longitudinal study",
        "Scientific Data 4:160122, 2017",
        "CC BY 4.0",
    ),
}
