from donkey import Specification
from wirers.jinja2sql import JinjaToSqlWirer


class JinjaToSqlSpecification(Specification):
    config = "../properties/jinja2sql.properties"
    wirer = JinjaToSqlWirer
